title: Semantic segmentation on S3DIS, Area 5
source: Table I
legend: In percent; each class has its IoU.
panels:
  - columns: [miou, macc, oa, million_parameters]
    classes: [ceiling, floor, wall, beam, column, window, door, table, chair, sofa, bookcase, board, clutter]
    runs:
      s3dis_pointnet2: [PointNet++, 53.4, 62.9, ~, ~, 89.1, 98.1, 73.7, 0.00, 3.0, 58.2, 21.1, 67.0, 78.6, 44.6, 60.8, 56.5, 43.2]
      s3dis_fpconv: [FPConv, 68.4, 75.0, ~, ~, 93.18, 98.54, 85.18, 0.00, 31.11, 58.61, 77.24, 82.58, 89.24, 67.86, 73.45, 74.95, 56.89]
      s3dis_baseline_area5: [Point Transformer, 70.4, 76.5, 90.8, 7.8, 94.0, 98.5, 86.3, 0.0, 38.0, 63.4, 74.3, 82.4, 89.1, 80.2, 74.3, 76.0, 59.3]
      s3dis_area5: [FPTransformer, 72.2, 78.5, 91.5, 10.9, 94.6, 98.7, 87.2, 0.00, 44.5, 64.8, 77.0, 82.9, 92.3, 79.3, 74.6, 81.2, 61.8]
    cited:
      - [PointNet, 41.09, 48.98, ~, ~, 88.80, 97.33, 69.80, 0.05, 3.92, 46.26, 10.76, 52.61, 58.93, 40.28, 5.85, 26.38, 33.22]
      - [PointCNN, 57.26, 63.86, 85.9, ~, 92.3, 98.2, 79.4, 0.0, 17.6, 22.8, 62.1, 74.4, 80.6, 31.7, 66.7, 62.1, 56.7]
      - [KPConv, 67.1, 72.8, ~, ~, 92.8, 97.3, 82.4, 0.0, 23.9, 58.0, 69.0, 91.0, 81.5, 75.3, 75.4, 66.7, 58.9]
      - [SPH3D-GCN, 59.5, 65.9, ~, ~, 93.3, 97.1, 81.1, 0.0, 33.2, 45.8, 43.8, 79.7, 86.9, 33.2, 71.5, 54.1, 53.7]
      - [PointASNL, 62.6, 68.5, 87.7, 22.4, 94.3, 98.4, 79.1, 0.0, 26.7, 55.2, 66.2, 86.8, 83.3, 68.3, 47.6, 56.4, 52.1]
      - [SegGCN, 63.6, 70.4, ~, ~, 93.7, 98.6, 80.6, 0.0, 28.5, 42.6, 74.5, 80.9, 88.7, 69.0, 71.3, 44.4, 54.3]
      - [PAConv, 66.58, 73.00, ~, ~, 94.55, 98.59, 82.37, 0.00, 26.43, 57.96, 59.96, 89.73, 80.44, 74.32, 69.80, 73.50, 57.72]
      - [BAAF-Net, 65.4, 73.1, 88.9, ~, 92.9, 97.9, 82.3, 0.0, 23.1, 65.5, 64.9, 87.5, 78.5, 70.7, 61.4, 68.7, 57.2]
      - [CBL, 69.4, 75.2, 90.6, ~, 93.9, 98.4, 84.2, 0.0, 37.0, 57.7, 71.9, 81.8, 91.7, 75.6, 77.8, 69.1, 62.9]
      - [RepSurf-U, 68.9, 76.0, 90.2, 1]
      - [Stratified Transformer, 72.0, 78.1, 91.5]
      - [PointMixer, 71.4, 77.4, ~, ~, 94.2, 98.2, 86.0, 0.0, 43.8, 62.1, 78.5, 82.2, 90.8, 79.8, 73.9, 78.5, 59.4]
      - [PointNeXt, 71.1, 77.2, 91.0, 41.6, 94.2, 98.5, 84.4, 0.0, 37.7, 59.3, 74.0, 91.6, 83.1, 77.2, 77.4, 78.8, 60.6]
      - [Point Transformer V2, 71.6, 77.9, 91.1]
remarks:
  - >-
    The paper heads the eighth to eleventh classes chair, table, bookcase and sofa, after its release's list of
    names. The data numbers them table, chair, sofa and bookcase, and the paper's own rows are read in that
    order. This is an inference from other methods' figures, and the means are unaffected.
  - >-
    Cited rows keep the printed order of those four columns, which differs from row to row: do not rely on
    them.
  - >-
    FPConv has 68.4 mIoU here, and at best 66.8 in Table XIII.
