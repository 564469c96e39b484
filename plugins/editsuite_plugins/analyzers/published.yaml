# The results of Ge, Rudzicz and Zhu, "How Well Can Knowledge Edit Methods Edit Perplexing Knowledge?"
# (arXiv 2406.17253). Each list of values is in the order of `models`.
models: [gpt2-large, gpt2-xl, gpt-j-6b]
cases: {counterfact: 2000, hierarchydata_paper: 198}
# A task that follows the design of one of the paper's, on other facts.
editions: {hierarchydata: hierarchydata_paper}

tables:
  - name: table_1
    title: Pearson r of perplexingness and efficacy, CounterFact
    place: Table 1
    task: counterfact
    statistic: correlation
    values:
      ft: [0.482, 0.158, 0.204]
      lora: [0.236, 0.324, 0.203]
      rome: [0.288, 0.259, 0.062]
      memit: [0.640, 0.486, 0.076]

  - name: table_2
    title: p that specific facts are less perplexing, HierarchyData
    place: Table 2
    task: hierarchydata_paper
    statistic: perplexingness by level
    row_heading: NLL
    note: The paper's values are for the mean over a target's tokens; the other rows show how much that matters.
    values:
      mean: [0.00728, 0.00605, 1.33e-6]
      sum: null
      first token: null

  - name: table_3
    title: Pearson r of perplexingness and efficacy, HierarchyData
    place: Table 3
    task: hierarchydata_paper
    statistic: correlation
    note: &padding >-
      The published values for ft and lora reflect how they were scored: for those two editors the
      authors' code pads on the left and reads positions as if it padded on the right. On gpt2-large, scoring
      our edits that way gives the published cells for ft and comes within 0.01 of those for lora.
    values:
      ft: [0.893, 0.860, 0.454]
      lora: [0.886, 0.856, 0.755]
      rome: [0.167, 0.148, 0.078]
      memit: [0.575, 0.381, -0.019]

  - name: table_4
    title: p that specific facts have a lower efficacy, HierarchyData
    place: Table 4
    task: hierarchydata_paper
    statistic: efficacy by level
    note: *padding
    values:
      ft: [0.970, 0.972, 0.865]
      lora: [0.989, 0.958, 0.770]
      rome: [0.113, 0.0286, 0.317]
      memit: [3.41e-8, 8.14e-6, 0.976]

  - name: models
    title: p that a model finds the facts less perplexing than each of the others, HierarchyData
    place: text
    task: hierarchydata_paper
    statistic: perplexingness by model
    row_heading: model
    note: Paired t-tests. We take the paper's to be one-sided, as its Tables 2 and 4 are.
    values:
      gpt-j-6b: [5.71e-9, 6.84e-7, null]
