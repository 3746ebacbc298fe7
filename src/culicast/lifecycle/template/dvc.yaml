# The stage graph, the same for every model. `culicast run` reproduces it and registers the result;
# `dvc repro` alone registers nothing.
vars:
  - plan.yaml

stages:
  prepare:
    foreach: ${models}
    do:
      cmd: culicast stage prepare ${key}
      deps:
        - data
      params:
        - ${key}
        - plan.yaml:
            - models.${key}
      outs:
        - build/${key}/prepared

  train:
    foreach: ${models}
    do:
      cmd: culicast stage train ${key}
      deps:
        - build/${key}/prepared
      params:
        - ${key}
        - plan.yaml:
            - models.${key}.code
      outs:
        - build/${key}/trained

  evaluate:
    foreach: ${models}
    do:
      cmd: culicast stage evaluate ${key}
      deps:
        - build/${key}/trained
      outs:
        - results/${key}/report.html
        - results/${key}/predictions.csv
      metrics:
        - results/${key}/metrics.json:
            cache: true
