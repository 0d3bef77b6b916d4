title: The parts of MLMSPT, on ModelNet40
source: Table 3 of the MLMSPT paper
panels:
  - columns: [oa]
    runs:
      mlmspt_baseline: [Baseline, 92.2]
      mlmspt_ppt: [Baseline + PPT, 92.4]
      mlmspt_ppt_mlt: [Baseline + PPT + MLT, 93.0]
      mlmspt_ppt_mst: [Baseline + PPT + MST, 92.8]
      modelnet40_mlmspt: [MLMSPT, 93.2]
remarks:
  - >-
    The paper calls the whole network both MLMSPT and MLMST.
