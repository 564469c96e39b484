task: hierarchydata
dataset_path: package://editsuite.data/hierarchydata
test_split: test
doc_to_id: case_id
doc_to_text: prompt
doc_to_subject: subject
doc_to_target: target_true
doc_to_target_new: target_new
doc_to_probes:
  paraphrase: paraphrase_prompts
  neighborhood: neighborhood_prompts
doc_to_labels:
  chain: chain
  level: level
  category: category
license: mit
credit: >-
  The editsuite project, after the design of Ge, Rudzicz and Zhu, "How Well Can Knowledge Edit Methods Edit
  Perplexing Knowledge?" (2024, arXiv 2406.17253).
metadata:
  version: 1.0
  description: 99 specific and 99 abstract "is a kind of" facts; bundled, model-written
  note: >-
    This edition of HierarchyData is model-written and is not the authors' file, so its numbers do not
    compare with the paper's tables.
