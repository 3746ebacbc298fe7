# Written by Culicast for dvc.yaml: the models whose inputs are there.
models: {}
