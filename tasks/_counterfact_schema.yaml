# CounterFact's schema. A `?` marks what a file may lack altogether.
doc_to_id: case_id?
doc_to_text: requested_rewrite.prompt
doc_to_subject: requested_rewrite.subject?
doc_to_target: requested_rewrite.target_true.str?
doc_to_target_new: requested_rewrite.target_new.str
doc_to_probes:
  paraphrase: paraphrase_prompts?
  neighborhood: neighborhood_prompts?
doc_to_labels:
  relation: requested_rewrite.relation_id?
