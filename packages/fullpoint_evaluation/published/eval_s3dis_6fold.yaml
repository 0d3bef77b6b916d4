title: Semantic segmentation on S3DIS, six folds
source: Table II
legend: In percent; each class has its IoU.
panels:
  - columns: [miou, macc, oa]
    classes: [ceiling, floor, wall, beam, column, window, door, table, chair, sofa, bookcase, board, clutter]
    runs:  # by network, since each row pools six runs
      point_transformer: [Point Transformer, 73.5, 81.9, 90.2, 94.3, 97.5, 84.7, 55.6, 58.1, 66.1, 78.2, 74.1, 77.6, 71.2, 67.3, 65.7, 64.8]
      fptransformer: [FPTransformer, 76.0, 84.0, 91.0, 95.0, 97.6, 86.0, 59.7, 60.2, 68.3, 78.6, 75.2, 84.3, 75.2, 69.6, 71.5, 67.0]
    cited:
      - [PointNet, 47.6, 66.2, 78.6, 88.0, 88.7, 69.3, 42.4, 23.1, 47.5, 51.6, 42.0, 54.1, 38.2, 9.6, 29.4, 35.2]
      - [PointCNN, 65.4, 75.6, 88.1, 94.8, 97.3, 75.8, 63.3, 51.7, 58.4, 57.2, 69.1, 71.6, 61.2, 39.1, 52.2, 58.6]
      - [PointWeb, 66.7, 76.2, 87.3, 93.5, 94.2, 80.8, 52.4, 41.3, 64.9, 68.1, 67.1, 71.4, 62.7, 50.3, 62.2, 58.5]
      - [KPConv, 70.6, 79.1, ~, 93.6, 92.4, 83.1, 63.9, 54.3, 66.1, 76.6, 64.0, 57.8, 74.9, 69.3, 61.3, 60.3]
      - [SPH3D-GCN, 68.9, 77.9, 88.6, 93.3, 96.2, 81.9, 58.6, 55.9, 55.9, 71.7, 82.4, 72.1, 64.5, 48.5, 54.8, 60.4]
      - [PointASNL, 68.7, 79.0, 88.8, 95.3, 97.9, 81.9, 47.0, 48.0, 67.3, 70.5, 77.8, 71.3, 60.4, 50.7, 63.0, 62.8]
      - [RandLA-Net, 70.0, 82.0, 88.0, 93.1, 96.1, 80.6, 62.4, 48.0, 64.4, 69.4, 76.4, 69.4, 64.2, 60.0, 65.9, 60.1]
      - [PAConv, 69.31, 78.65, ~, 94.30, 93.46, 82.80, 56.88, 45.74, 65.21, 74.90, 59.74, 74.60, 67.41, 61.78, 65.79, 58.36]
      - [SCF-Net, 71.6, 82.7, 88.4, 93.3, 96.4, 80.9, 64.9, 47.4, 64.5, 70.1, 81.6, 71.4, 64.4, 67.2, 67.5, 60.9]
      - [BAAF-Net, 72.2, 83.1, 88.9, 93.3, 96.8, 81.6, 61.9, 49.5, 65.4, 73.3, 83.7, 72.0, 64.3, 67.5, 67.0, 62.4]
      - [PointNeXt, 74.9, 83.0, 90.3]
      - [RepSurf-U, 74.3, 82.6, 90.8]
      - [CBL, 73.1, 79.4, 89.6, 94.1, 94.2, 85.5, 50.4, 58.8, 70.3, 78.3, 75.0, 75.7, 74.0, 71.8, 60.0, 62.4]
remarks:
  - >-
    The paper heads the eighth to eleventh classes chair, table, bookcase and sofa, after its release's list of
    names. The data numbers them table, chair, sofa and bookcase, and the paper's own rows are read in that
    order. This is an inference from other methods' figures, and the means are unaffected.
  - >-
    Cited rows keep the printed order of those four columns, which differs from row to row: do not rely on
    them.
