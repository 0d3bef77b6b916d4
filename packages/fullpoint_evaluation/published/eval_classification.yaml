title: Shape classification
source: Table VI
legend: In percent. Our voting is one seeded round.
panels:
  - name: ModelNet40
    columns: [oa, oa_voting]
    runs:
      modelnet40_pointnet2: [PointNet++, 90.7]
      modelnet40_fpconv: [FPConv, 93.6, 93.9]
      modelnet40_point_transformer: [Point Transformer, 93.7]
      modelnet40_fptransformer: [FPTransformer, 94.1]
    cited:
      - [PointWeb (1K points with normals), 92.3]
      - [PointConv (1K points with normals), 92.5]
      - [SpiderCNN (5K points with normals), 92.4]
      - [KPConv (7K points), 92.9]
      - [PointASNL (1K points with normals), 93.2]
      - [PRANet (2K points), 93.7]
      - [RS-CNN, 92.9, 93.6]
      - [3DmFV, 91.4]
      - [PointNet, 89.2]
      - [DGCNN, 92.9]
      - [PointCNN, 92.2]
      - [DRNet, 93.1]
      - [GBNet, 93.8]
      - [PointASNL, 92.9]
      - [PRANet, 93.2]
  - name: ScanObjectNN, PB_T50_RS
    columns: [oa, oa_voting]
    runs:
      scanobjectnn_pointnet2: [PointNet++, 77.9]
      scanobjectnn_fpconv: [FPConv, 84.6, 85.6]
      scanobjectnn_point_transformer: [Point Transformer]
      scanobjectnn_fptransformer: [FPTransformer, 86.0]
    cited:
      - [PRANet (2K points), 82.1]
      - [3DmFV, 63.0]
      - [PointNet, 68.2]
      - [DGCNN, 78.2]
      - [PointCNN, 78.5]
      - [BGA-DGCNN, 79.9]
      - [BGA-PN++, 80.2]
      - [DRNet, 80.3]
      - [GBNet, 80.5]
      - [PRANet, 81.0]
remarks:
  - >-
    The voting that the paper cites reports the best of 300 rounds.
  - >-
    The text puts FPTransformer 4.9 above PRANet on ScanObjectNN, and their figures differ by 5.0.
