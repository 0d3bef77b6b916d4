title: Background points, on ScanObjectNN PB_T50_RS
source: Table XV
panels:
  - name: Without background
    columns: [oa]
    runs:
      nobg_pointnet2: [PointNet++, 80.2]
      nobg_fpconv: [FPConv, 85.3]
      nobg_fptransformer: [FPTransformer, 87.6]
    cited:
      - [3DmFV, 69.8]
      - [PointNet, 74.4]
      - [SpiderCNN, 76.9]
      - [DGCNN, 81.5]
      - [PointCNN, 80.8]
  - name: With background
    columns: [oa]
    runs:
      scanobjectnn_pointnet2: [PointNet++, 77.9]
      scanobjectnn_fpconv: [FPConv, 84.6]
      scanobjectnn_fptransformer: [FPTransformer, 86.0]
    cited:
      - [3DmFV, 63.0]
      - [PointNet, 68.2]
      - [SpiderCNN, 73.7]
      - [DGCNN, 78.1]
      - [PointCNN, 78.5]
  - name: The drop
    columns: [oa]
    runs:
      nobg_pointnet2 - scanobjectnn_pointnet2: [PointNet++, 2.3]
      nobg_fpconv - scanobjectnn_fpconv: [FPConv, 0.7]
      nobg_fptransformer - scanobjectnn_fptransformer: [FPTransformer, 1.6]
    cited:
      - [3DmFV, 6.8]
      - [PointNet, 6.2]
      - [SpiderCNN, 3.2]
      - [DGCNN, 3.4]
      - [PointCNN, 2.3]
remarks:
  - >-
    The paper's obj_bg and obj_nobg are PB_T50_RS with and without background, not the variants OBJ_BG and
    OBJ_ONLY.
  - >-
    DGCNN has 78.1 with background here, and 78.2 in Table VI.
