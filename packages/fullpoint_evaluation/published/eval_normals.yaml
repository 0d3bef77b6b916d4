title: Normal estimation on ModelNet40
source: Table VII
legend: The error is the mean of 1 − cos, and the unsigned error that of 1 − |cos|.
decimals: 2
panels:
  - columns: [normal_error, unsigned_normal_error]
    runs:
      normals_pointnet2: [PointNet++, 0.29]
      normals_fpconv: [FPConv, 0.12]
      normals_fptransformer: [FPTransformer, 0.10]
    cited:
      - [PointNet, 0.47]
      - [DGCNN, 0.29]
      - [PCNN, 0.19]
      - [RS-CNN, 0.15]
remarks:
  - >-
    The paper does not define the error. The works whose figures it quotes use the signed one.
