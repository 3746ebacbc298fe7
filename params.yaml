# Edit this file, or use `culicast set KEY=VALUE`. A key that is not listed here is an error.

# A version that passes the gate while there is a champion waits for an operator (manual), or
# replaces it (auto).
promotion: manual

gate:
  # How much worse than the baseline, or than the champion, a version may score, as a share of
  # their score.
  baseline_margin: 0.02
  champion_margin: 0.02
  # How far above chance the low end of the skill score's 95% interval must lie.
  min_skill: 0.02
  # With fewer out-of-sample rows, groups, or rows outside the commonest class, nothing is judged.
  min_rows: 100
  min_groups: 5
  min_rare_rows: 10
  # Changed or vanished labels that the champion learned from, as a share of those outside the
  # commonest class.
  max_label_change: 0.2
  # Resamples behind each interval. Past 100,000 rows, fewer are drawn.
  resamples: 1000

ray:
  # Set this if the cluster adds nodes on demand, so that a task may ask for more than it has now.
  autoscaling: false

schedule:
  # Also the zone whose day counts where a time in the data states its own.
  timezone: UTC
  # Cron lines; an empty one means never. Retraining trains nothing where nothing has changed.
  ingest: 0 4 * * *
  retrain: 0 5 * * 1
  # The time on each issue day at which the forecast goes out.
  forecast: "07:00"
  # A run that takes longer is stopped, and fails.
  hours:
    ingest: 12
    retrain: 48
    forecast: 6

alerts:
  # In season, an input whose latest date is older than this is stale.
  stale_days: 21
  # An area is at high risk from this chance on.
  high_risk: 0.5

publish:
  # A folder, or s3://BUCKET/PREFIX, that gets a copy of each forecast.
  to: ""

wnv-area:
  # The season, in 16-day steps of the year: 10 to 21 is about 25 May to 2 December.
  first_step: 10
  last_step: 21
  # The day of each step (1 to 13) on which forecasts go out. Backtests see what was reported by it.
  issue_day: 11
  # Areas with no surveillance. They are shown as unknown, and nothing is learned from them.
  unsurveilled: []
  # Whether the rasters' means by area, if there are rasters, count among the weather.
  satellite: true
  # A season is backtested once it has this many before it.
  earlier_seasons: 3
  # Every combination is tried. Where earlier seasons cannot tell them apart, the first wins.
  depths: [3, 2, 4]
  rounds: [150, 300]
  weather_shares: [0.25, 0, 0.5]
  # The trees' share of the log-odds. A logistic regression has the rest.
  tree_share: 0.5
  seed: 0
  # What each Ray task asks for.
  resources:
    cpus: 1
    gpus: 0

wnv-map:
  # `best` tests on held-out seasons and blocks, and prunes its search. `paper` follows the paper.
  recipe: best
  # The areas to map and learn from, by id or name. With none, all of them.
  region: []
  # The map's grid: a projection in metres that fits the region, and the side of a pixel.
  crs: EPSG:32633
  resolution: 250
  # Soil moisture is published for Europe only.
  layers: [lst_day, lst_night, soil_moisture, ndvi]
  # The sensor to learn from, where the rasters have several, such as terra or noaa-20. `first` is
  # the one with the earliest image.
  sensor: first
  # The season and its issue day, as for wnv-area.
  first_step: 10
  last_step: 21
  issue_day: 11
  # The reach of the circulation area around each detection, and pseudo-absences for each positive.
  circulation_km: 15
  absences: 2
  # The side of the squares that are held out, and resampled, whole.
  block_km: 25
  # Random settings to try, and the folds to try them on.
  trials: 60
  folds: 15
  seed: 0
  # With `auto`, a task trains on a quarter of a GPU if Ray has one.
  resources:
    cpus: 1
    gpus: auto

facade:
  # `best` puts an ordinal head on a frozen backbone, and needs no GPU. `paper` fine-tunes five
  # EfficientNets, which vote.
  recipe: best
  # With `auto`, these three are the recipe's: a timm model, or `local-dir:PATH`; the side of the
  # square that it sees; and the epochs of fine-tuning, where 0 leaves it frozen.
  backbone: auto
  side: auto
  epochs: auto
  # Without pretrained weights nothing is downloaded, and little is learned from real photos.
  pretrained: true
  folds: 5
  # For fine-tuning: the batch over all workers, and Adam's first rate.
  batch: 16
  learning_rate: 0.00001
  # The Ray Train workers of each fold. With `auto`, each has a GPU if Ray has any.
  team:
    workers: 1
    cpus: 1
    gpus: auto
  seed: 0
  # What each other Ray task asks for.
  resources:
    cpus: 1
    gpus: 0

containers:
  # `best` chooses variables and models in nested, grouped folds. `paper` follows the paper.
  recipe: best
  # The share of containers with pupae that the threshold is set to reach.
  sensitivity: 0.8
  # Columns to use although they look like an id, seem to give the answer away, or are new and
  # bring a large gain.
  trusted: []
  folds: 5
  candidates: [network, logistic, trees]
  # Numbers of top variables to try. With none, five steps from one to all (`paper`: 3 to 10).
  variables: []
  # A larger survey is sampled down to this for fitting. Every row is still tested.
  max_rows: 100000
  seed: 0
  # What each Ray task asks for.
  resources:
    cpus: 1
    gpus: 0
