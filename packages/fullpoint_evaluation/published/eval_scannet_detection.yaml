title: Object detection on ScanNet v2, validation
source: Table IV
legend: In percent. VoteNet* has the recipe of MMDetection3D.
panels:
  - columns: [map25, map50]
    runs:
      votenet_pointnet2: [VoteNet on PointNet++, 58.6, 33.5]
      votenet_fptransformer: [VoteNet on FPTransformer, 62.3, 38.6]
      votenet_mm_pointnet2: [VoteNet* on PointNet++, 62.9, 39.9]
      votenet_mm_fptransformer: [VoteNet* on FPTransformer, 65.2, 45.1]
      groupfree_pointnet2: ["Group-Free (6,256) on PointNet++", 67.3, 48.9]
      groupfree_fptransformer: ["Group-Free (6,256) on FPTransformer", 69.2, 50.7]
      groupfree_large_pointnet2: ["Group-Free (12,512) on 2×PointNet++", 69.1, 52.8]
      groupfree_large_fptransformer: ["Group-Free (12,512) on FPTransformer", 71.5, 54.3]
    cited:
      - [H3DNet on 4×PointNet++, 67.2, 48.1]
      - [3DETR on Transformer, 65.0, 47.0]
      - [BRNet on 4×PointNet++, 66.1, 50.9]
      - [TokenFusion on 2×PointNet++, 70.8, 54.2]
      - [RBGNet on PointNet++, 70.6, 55.2]
      - [RepSurf-U on PointNet++, 71.2, 54.8]
remarks:
  - >-
    VoteNet's gain at mAP@0.5 is printed as 5.5, and its figures differ by 5.1.
  - >-
    2×PointNet++ is one network of twice the width.
