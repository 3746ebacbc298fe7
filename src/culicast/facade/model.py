"""The record that plugs `facade` into the lifecycle."""

from pathlib import Path

from culicast.core.model import Model, lazily
from culicast.facade.evaluation.scores import KAPPA, MAE
from culicast.facade.grades import CHANCES
from culicast.facade.inputs import FACADES
from culicast.facade.params import FacadeParams

_CARD = """\
Grades the condition of a facade from 1 (worst) to 5, from a photo. The grade stands in for the
Premise Condition Index, and helps a city choose the blocks to inspect for *Aedes* breeding sites.

It sees no yard, container or mosquito, and it repeats the habits of those who graded its photos.
Single grades are often one off, so use it to rank blocks, never to judge a household.
"""

MODEL = Model(
    name="facade",
    card=_CARD,
    inputs=(FACADES,),
    params=FacadeParams,
    keys=("photo",),
    shown_columns=("image", "group", "source", *CHANCES, "unlike"),
    output="grade",
    metric=MAE,
    skill=KAPPA,
    prepare=lazily("culicast.facade.prepare:prepare"),
    train=lazily("culicast.facade.training:train"),
    evaluate=lazily("culicast.facade.evaluation.report:evaluate"),
    scorer=Path(__file__).with_name("scorer.py"),
    requirements=("numpy", "pandas", "pillow", "pillow-heif", "onnxruntime", "threadpoolctl"),
    trains_with=("scipy", "timm", "torch"),
    sample=lazily("culicast.facade.replay:sample"),
    replay=lazily("culicast.facade.replay:replay"),
    restore=lazily("culicast.facade.replay:restore"),
    tolerance=0.05,  # processors round an 8-bit network's numbers differently
    generate=lazily("culicast.facade.generate:generate"),
    demo_settings=("backbone=test_resnet", "pretrained=false", "side=96", "folds=3"),
)
