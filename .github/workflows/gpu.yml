name: GPU

on:
  workflow_dispatch:
    inputs:
      runner:
        description: Label of a Linux runner with an NVIDIA GPU (A100 or newer)
        default: gpu
        required: true

permissions:
  contents: read

jobs:
  gpu:
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash # with pipefail
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: nvidia-smi
      - run: ./run nox -s gpu
      - run: ./run nox -s gpu_bench | tee gpu_bench.txt
      - uses: actions/upload-artifact@v4
        with:
          name: gpu-bench
          path: gpu_bench.txt
