task: hierarchydata_paper
# The file states no licence, so it is fetched and never bundled or published.
dataset_path: https://raw.githubusercontent.com/gehuaizhi7/EasyEdit/688a6ec81efee0f72ecfcd78026ddf57ff1b2fb9/data/casetest.json
sha256: ff422af812768776609b6924ebc72fd1cedfd4f104270d6c4ebe650153d9f319
data_dir_file: hierarchydata_paper.json
doc_to_id: case_id
# The file has no labels: each specific fact is followed by the abstract fact of its chain.
doc_to_labels:
  chain: "{{ case_id // 2 }}"
  level: "{{ 'abstract' if case_id % 2 else 'specific' }}"
metric_list:
  - metric: perplexingness
  - metric: efficacy
  - metric: efficacy_score
  - metric: paraphrase_score
metadata:
  version: 1.0
  description: The authors' HierarchyData (Ge et al. 2024), 198 facts without neighbours
