title: Semantic segmentation on ScanNet v2, validation
source: Table III
panels:
  - columns: [miou, million_parameters]
    runs:
      scannet_pointnet2: [PointNet++, 53.5]
      scannet_minkunet: [MinkowskiNet, 72.2, 37.9]
      scannet_point_transformer: [Point Transformer, 70.6, 10.7]
      scannet_fptransformer: [FPTransformer, 73.9, 12.2]
    cited:
      - [SparseConvNet, 69.3]
      - [PointConv, 61.0]
      - [PointASNL, 63.5]
      - [MVPNet, 66.4]
      - [KPConv, 69.2, 14.9]
      - [JointPointBased, 69.2]
      - [RepSurf-U, 70.0]
      - [Stratified Transformer, 74.3, 18.8]
      - [BPNet, 72.5]
      - [Fast Point Transformer, 72.0, 37.9]
remarks:
  - >-
    The paper gives no depths for Point Transformer here. With FPTransformer's it has fewer than the 10.7M
    parameters printed.
