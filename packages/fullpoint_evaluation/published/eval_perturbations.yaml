title: Perturbed test data
source: Table XIV
legend: In percent. Shifts are by 0.2 along each axis, and scaling is by 0.8 and 1.2.
decimals: 2
panels:
  - name: S3DIS, Area 5
    columns: [miou_plain, miou_permuted, miou_shifted_up, miou_shifted_down, miou_shrunk, miou_grown,
      miou_jittered]
    runs:
      s3dis_minkunet: [MinkowskiNet, 64.68, 64.56, 64.59, 64.96, 59.60, 61.93, 58.96]
      s3dis_baseline_area5: [Point Transformer, 70.36, 70.45, 70.44, 70.43, 65.73, 66.15, 59.67]
      s3dis_area5: [FPTransformer, 72.21, 72.23, 72.31, 72.42, 72.09, 71.48, 72.31]
    cited:
      - [PointNet, 57.75, 59.71, 22.33, 29.85, 56.24, 59.74, 59.04]
      - [PAConv, 65.63, 65.64, 55.81, 57.42, 64.20, 63.94, 65.12]
      - [Stratified Transformer, 71.96, 72.02, 71.99, 71.93, 70.42, 71.21, 72.02]
  - name: ModelNet40
    columns: [oa_plain, oa_permuted, oa_shifted_up, oa_shifted_down, oa_shrunk, oa_grown, oa_jittered]
    runs:
      modelnet40_pointnet2: [PointNet++, 92.1, 92.1, 90.7, 90.8, 91.2, 91.0, 91.0]
      modelnet40_fpconv: [FPConv, 93.6, 93.6, 93.5, 93.5, 92.4, 92.8, 91.6]
    cited:
      - [DGCNN, 92.5, 92.5, 92.3, 92.3, 92.1, 92.3, 91.5]
      - [PointConv, 91.8, 91.8, 91.8, 91.8, 89.9, 90.6, 90.6]
remarks:
  - >-
    The text says that scaling by 1.2 gains FPTransformer 0.27, and the table shows a loss of 0.73.
  - >-
    PointNet++ has 92.1 unperturbed here, and 90.7 in Table VI. The row PointNet has 57.75, and 41.09 in Table
    I.
  - >-
    The paper does not give the size of the jitter.
