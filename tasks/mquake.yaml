task: mquake
dataset_path: https://raw.githubusercontent.com/princeton-nlp/MQuAKE/fb43dadc2d8cd19d08ce81c63d957b59deb3f3cd/datasets/MQuAKE-CF-3k-v2.json
sha256: f82091cbb668cef8f2537f79f1768af1840184450b347ff8c344336090ddc71e
data_dir_file: mquake.json
license: mit
credit: >-
  MQuAKE, by Zhong et al., "MQuAKE: Assessing Knowledge Editing in Language Models via Multi-Hop Questions"
  (2023, arXiv 2305.14795). Copyright (c) 2023 Princeton Natural Language Processing.
metric_list: [perplexingness, efficacy, efficacy_score, token_accuracy, multi_hop]
metadata:
  version: 1.0
  description: MQuAKE-CF-3k-v2 (Zhong et al. 2023), up to four edits a case, with multi-hop questions
