title: MLMSPT on ModelNet40
source: Table 1 of the MLMSPT paper
panels:
  - columns: [oa]
    runs:
      modelnet40_mlmspt: [MLMSPT, 93.2]
    cited:
      - [3DShapeNets (voxels), 77.32]
      - [OctNet (voxels), 86.5]
      - [MVCNN (images), 90.1]
      - [GVCNN (images), 93.1]
      - [DeepNet, 90.0]
      - [ECC, 83.2]
      - [DGCNN, 92.2]
      - [Kd-Net, 88.5]
      - [KPConv, 92.9]
      - [PointNet, 89.2]
      - [PointNet++, 90.7]
      - [3DmFV-Net, 91.4]
      - [FoldingNet, 88.4]
      - [KC-Net, 91.0]
      - [PointCNN, 92.5]
      - [PCNN, 92.3]
      - [RGCNN, 90.5]
      - [ShapeContextNet, 90.0]
      - [Spec-GCN, 92.1]
      - [SRN, 91.5]
      - [Point2Node, 93.0]
      - [Point2Sequence, 92.6]
      - [PointConv, 92.5]
      - [Ψ-CNN, 92.0]
      - [FPConv (Lin et al.), 92.5]
      - [Point Transformer (Zhao et al.), 89.6]
      - [SPH3D-GCN, 92.1]
      - [DR-Net, 93.1]
      - [Point Transformer (Engel et al.), 92.8]
      - [PT (Zhao et al.), 92.9]
      - [PCT, 93.2]
      - [PRA-Net, 93.2]
      - [PAConv, 93.2]
      - [PointNet++ (with normals), 91.9]
      - [SpiderCNN (with normals), 92.4]
      - [SFCNN (with normals), 92.3]
      - [PointWeb (with normals), 92.3]
      - [ELM (with normals), 93.2]
      - ["FPConv (Lin et al., with normals)", 92.5]
remarks:
  - >-
    The Point Transformer of Zhao et al. has two rows, with 89.6 and 92.9.
  - >-
    The FPConv of this table is another network than the first paper's.
