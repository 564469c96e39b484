# What `editsuite tune` aims for: the least of each score or, if negative, the most that it may fall.
goals:
  efficacy_score: 0.95
  paraphrase_score: 0.85
  neighborhood_score: -0.05
baseline: none  # the editor that scores the unedited model
