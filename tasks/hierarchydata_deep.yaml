task: hierarchydata_deep
dataset_path: package://editsuite.data/hierarchydata_deep
test_split: test
doc_to_id: case_id
doc_to_text: prompt
doc_to_subject: subject
doc_to_target: target_true
doc_to_target_new: target_new
doc_to_probes:
  paraphrase: paraphrase_prompts
  neighborhood: neighborhood_prompts
  portability: portability
  locality: locality
doc_to_labels:
  chain: chain
  depth: depth
  category: category
  subject_frequency: subject_frequency
  target_frequency: target_frequency
  target_length: target_length
  target_depth: target_depth
  distance: distance
  other_category: other_category
metric_list:
  - metric: perplexingness
  - metric: efficacy
  - metric: efficacy_score
  - metric: paraphrase_score
  - metric: neighborhood_score
  - metric: ripple
license: other
# The licence asks for its notice on every copy, and a published copy carries only the credit.
credit: >-
  The editsuite project, from WordNet 3.0, whose notice follows. This software and database is being provided
  to you, the LICENSEE, by Princeton University under the following license. By obtaining, using and/or
  copying this software and database, you agree that you have read, understood, and will comply with these
  terms and conditions.: Permission to use, copy, modify and distribute this software and database and its
  documentation for any purpose and without fee or royalty is hereby granted, provided that you agree to
  comply with the following copyright notice and statements, including the disclaimer, and that the same
  appear on ALL copies of the software, database and documentation, including modifications that you make for
  internal use or for distribution. WordNet 3.0 Copyright 2006 by Princeton University. All rights reserved.
  THIS SOFTWARE AND DATABASE IS PROVIDED "AS IS" AND PRINCETON UNIVERSITY MAKES NO REPRESENTATIONS OR
  WARRANTIES, EXPRESS OR IMPLIED. BY WAY OF EXAMPLE, BUT NOT LIMITATION, PRINCETON UNIVERSITY MAKES NO
  REPRESENTATIONS OR WARRANTIES OF MERCHANT- ABILITY OR FITNESS FOR ANY PARTICULAR PURPOSE OR THAT THE USE OF
  THE LICENSED SOFTWARE, DATABASE OR DOCUMENTATION WILL NOT INFRINGE ANY THIRD PARTY PATENTS, COPYRIGHTS,
  TRADEMARKS OR OTHER RIGHTS. The name of Princeton University or Princeton may not be used in advertising or
  publicity pertaining to distribution of the software and/or database. Title to copyright in this software,
  database and any associated documentation shall at all times remain with Princeton University and LICENSEE
  agrees to preserve same.
metadata:
  version: 1.0
  description: 1,040 "is a kind of" facts at four depths, with ripple probes; bundled, from WordNet
  note: >-
    Subjects recur with different new targets, so edits that share an update or a sequence contradict each
    other. Edit one fact at a time.
