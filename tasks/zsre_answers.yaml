task: zsre_answers
include: zsre
# The edit teaches the true answer, so there is no other for it to beat.
doc_to_text: src
doc_to_subject: subject
doc_to_target_new: answers.0
doc_to_probes:
  paraphrase: rephrase
  locality: {prompt: "{{ loc }}?", answer: loc_ans}  # MEMIT's code adds the question mark
metric_list: [perplexingness, efficacy, token_accuracy, paraphrase_accuracy, locality_accuracy]
metadata:
  version: 1.0
  description: zsRE questions, edited toward the true `answers[0]`, as in MEMIT's paper
