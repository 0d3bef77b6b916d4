# generate → survey → prepare → train → evaluate → one named stage per table. See docs/pipeline.md.
stages:
  generate:
    desc: Write furnished rooms in the layout of S3DIS. Nothing needs it once data.s3dis points elsewhere.
    cmd: python -m pipelines.generate
    params:
      - generated.${budget}.s3dis
    deps:
      - pipelines/generate.py
      - packages/fullpoint_datasets/folders.py
      - packages/fullpoint_datasets/generated
      - packages/fullpoint_datasets/s3dis.py
      - packages/fullpoint_datasets/text_rows.py
    outs:
      # DVC would delete the folder before the stage runs, even if it held someone's real rooms.
      - data/generated/s3dis: {persist: true, cache: false}

  survey:
    desc: List the raw files. It runs every time, because DVC does not look inside linked folders.
    cmd: python -m pipelines.survey
    always_changed: true
    deps:
      - ${data.s3dis}
    outs:
      - out/s3dis/files.txt: {cache: false}

  prepare:
    desc: Turn the raw text into memory-mapped scenes.
    cmd: python -m pipelines.prepare
    deps:
      - out/s3dis/files.txt
      - pipelines/prepare.py
      - packages/fullpoint_datasets/cloud.py
      - packages/fullpoint_datasets/folders.py
      - packages/fullpoint_datasets/prepared.py
      - packages/fullpoint_datasets/s3dis.py
      - packages/fullpoint_datasets/text_rows.py
    outs:
      - out/s3dis/prepared: {cache: false}

  train:
    foreach: ${runs}
    do:
      desc: Train on every split but the run's test split.
      cmd: python -m pipelines.train ${key}
      params:
        - precision
        - runs.${key}
        - recipes.${item.recipe}
        - budgets.${budget}.${item.recipe}
      deps:
        - out/${item.data}/prepared
        - pipelines/stage.py
        - pipelines/train.py
        - packages/fullpoint/documents.py
        - packages/fullpoint/hardware.py
        - packages/fullpoint/model_folder.py
        - packages/fullpoint/params.py
        - packages/fullpoint/progress.py
        - packages/fullpoint/settings.py
        - packages/fullpoint/tracking.py
        - packages/fullpoint/training
        - packages/fullpoint/validation.py
        - packages/fullpoint_core
        - packages/fullpoint_datasets/augmentation.py
        - packages/fullpoint_datasets/cloud.py
        - packages/fullpoint_datasets/crops.py
        - packages/fullpoint_datasets/formats/output.py
        - packages/fullpoint_datasets/ground.py
        - packages/fullpoint_datasets/inputs.py
        - packages/fullpoint_datasets/prepared.py
        - packages/fullpoint_datasets/sampling.py
        - packages/fullpoint_datasets/spill.py
        - packages/fullpoint_datasets/survey.py
        - packages/fullpoint_datasets/voxels.py
      outs:
        - out/${budget}/${key}/model

  evaluate:
    foreach: ${runs}
    do:
      desc: Score every original point of the run's test split.
      cmd: python -m pipelines.evaluate ${key}
      params:
        - precision
      deps:
        - out/${item.data}/prepared
        - out/${budget}/${key}/model
        - pipelines/evaluate.py
        - pipelines/stage.py
        - packages/fullpoint/compatibility.py
        - packages/fullpoint/documents.py
        - packages/fullpoint/hardware.py
        - packages/fullpoint/model_folder.py
        - packages/fullpoint/params.py
        - packages/fullpoint/prediction.py
        - packages/fullpoint/predictor.py
        - packages/fullpoint/progress.py
        - packages/fullpoint/results.py
        - packages/fullpoint/scoring.py
        - packages/fullpoint/settings.py
        - packages/fullpoint/tracking.py
        - packages/fullpoint/units.py
        - packages/fullpoint/validation.py
        - packages/fullpoint_core
        - packages/fullpoint_datasets/augmentation.py
        - packages/fullpoint_datasets/blending.py
        - packages/fullpoint_datasets/cloud.py
        - packages/fullpoint_datasets/crops.py
        - packages/fullpoint_datasets/formats/fields.py
        - packages/fullpoint_datasets/formats/output.py
        - packages/fullpoint_datasets/formats/scan.py
        - packages/fullpoint_datasets/ground.py
        - packages/fullpoint_datasets/inputs.py
        - packages/fullpoint_datasets/prepared.py
        - packages/fullpoint_datasets/sampling.py
        - packages/fullpoint_datasets/spill.py
        - packages/fullpoint_datasets/survey.py
        - packages/fullpoint_datasets/tiles.py
        - packages/fullpoint_datasets/voxels.py
        - packages/fullpoint_evaluation/confusion.py
      outs:
        - out/${budget}/${key}/result.json

  eval_s3dis_6fold:
    desc: Table II. Add up the six confusion matrices and score the sum.
    cmd: >-
      python -m pipelines.tabulate eval_s3dis_6fold
      s3dis_area1 s3dis_area2 s3dis_area3 s3dis_area4 s3dis_area5 s3dis_area6
    deps:
      - out/${budget}/s3dis_area1/result.json
      - out/${budget}/s3dis_area2/result.json
      - out/${budget}/s3dis_area3/result.json
      - out/${budget}/s3dis_area4/result.json
      - out/${budget}/s3dis_area5/result.json
      - out/${budget}/s3dis_area6/result.json
      - pipelines/tabulate.py
      - packages/fullpoint/results.py
      - packages/fullpoint_evaluation
    metrics:
      - results/eval_s3dis_6fold.json: {cache: false}
