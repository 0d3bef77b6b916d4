title: Neighbours of VoteNet on FPTransformer, on ScanNet v2 validation
source: Table XII
legend: In percent. A row names the neighbours at each level.
decimals: 2
panels:
  - columns: [map25, map50]
    runs:
      neighbours_case1: [8 64 16 16 16, 60.72, 37.71]
      neighbours_case2: [8 64 32 16 16, 59.41, 37.72]
      neighbours_case3: [8 32 16 16 16, 62.15, 38.87]
      neighbours_case4: [8 32 8 8 8, 59.23, 36.32]
      votenet_fptransformer: [8 28 8 8 8, 62.31, 38.58]
      neighbours_case6: [8 24 8 8 8, 59.30, 37.02]
