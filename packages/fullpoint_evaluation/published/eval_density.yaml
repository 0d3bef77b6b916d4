title: Fewer points at test time, on ModelNet40
source: Fig. 7
legend: >-
  In percent. The points are repeated up to the number that each model trained on. The figure prints no
  numbers, so none stand beside ours, and its curves for PointNet, DGCNN, RS-CNN and PointASNL are left out.
panels:
  - columns: [oa_at_1024, oa_at_512, oa_at_256, oa_at_128, oa_at_64]
    runs:
      modelnet40_pointnet2: [PointNet++]
      modelnet40_fpconv: [FPConv]
      modelnet40_point_transformer: [Point Transformer]
      modelnet40_fptransformer: [FPTransformer]
remarks:
  - >-
    The paper trains these models on the release modelnet40_normal_resampled. Ours are those of Table VI, on
    whichever release the key modelnet40 names.
