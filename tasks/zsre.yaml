task: zsre
dataset_path: https://rome.baulab.info/data/dsets/zsre_mend_eval.json
sha256: 8a371d512f8a6ab175db4ef672181d5c0e52da23298cb51e5a2eeea2f89aa9cd
data_dir_file: zsre.json
credit: zsRE, by Levy et al. 2017, in the editing split of Mitchell et al. 2022.
metric_list: [perplexingness, efficacy, token_accuracy, paraphrase_accuracy, locality]
metadata:
  version: 1.0
  description: zsRE questions, edited toward the counterfactual `alt`, as in EasyEdit
