# The words of hierarchydata_deep, model-labelled: count nouns, each meant in its everyday sense, and none
# a name or a kind of person by ethnicity, religion, health or sex. WordNet supplies every link between them.
#
# By realm, each root lists the words below it. A word has its first WordNet sense below the root, or the
# one numbered after a dot. Roots are only ever targets, so they may be mass nouns.
realms:
  animal:
    animal: >-
      mammal carnivore dog poodle beagle terrier spaniel collie bulldog greyhound pug dachshund corgi
      retriever feline cat lion leopard cheetah jaguar tiger.2 cougar lynx bear grizzly polar_bear wolf fox
      red_fox arctic_fox otter badger raccoon primate ape gorilla chimpanzee orangutan gibbon monkey baboon
      macaque marmoset lemur rodent mouse rat hamster squirrel chipmunk red_squirrel beaver ungulate horse
      pony mustang racehorse deer moose reindeer antelope gazelle impala wildebeest sheep goat camel giraffe
      zebra whale dolphin porpoise killer_whale elephant marsupial kangaroo koala bird finch canary.4
      goldfinch thrush robin nightingale crow raven starling bird_of_prey hawk falcon osprey eagle bald_eagle
      golden_eagle owl barn_owl screech_owl vulture condor buzzard waterfowl duck mallard eider goose
      wading_bird heron egret bittern shorebird plover sandpiper curlew stork flamingo seabird gull penguin
      emperor_penguin king_penguin pelican albatross parrot cockatoo macaw reptile snake viper rattlesnake
      adder copperhead constrictor python anaconda boa_constrictor cobra lizard gecko iguana chameleon turtle
      tortoise crocodile alligator dinosaur triceratops stegosaur fish tuna salmon eel trout carp herring
      shark invertebrate insect beetle ladybug firefly weevil dung_beetle bee honeybee bumblebee ant fire_ant
      army_ant wasp hornet yellow_jacket paper_wasp moth butterfly monarch_butterfly cabbage_butterfly
      mosquito mollusk bivalve clam oyster mussel scallop gastropod snail slug limpet conch abalone octopus
      squid crustacean crab king_crab fiddler_crab lobster shrimp spider worm amphibian frog salamander
  plant:
    organism: >-
      plant.2 tree conifer pine fir cedar spruce larch cypress yew fruit_tree apple_tree cherry_tree pear_tree
      peach_tree plum_tree olive_tree lemon_tree oak birch maple willow elm vine gourd melon watermelon
      cantaloupe pumpkin grapevine flower orchid daisy sunflower poppy marigold shrub azalea lilac fern cactus
      weed thistle nettle fungus mushroom microbe
  person:
    person: >-
      professional educator teacher tutor schoolteacher academic professor lecturer health_professional doctor
      surgeon psychiatrist cardiologist neurologist pediatrician dermatologist radiologist oncologist
      pathologist anesthesiologist ophthalmologist veterinarian neurosurgeon dentist orthodontist periodontist
      nurse nurse_practitioner registered_nurse pharmacist lawyer prosecutor barrister librarian entertainer
      performer musician pianist guitarist drummer violinist singer cellist organist saxophonist trumpeter
      bassist harpist flutist clarinetist rapper crooner comedian jester actor mime understudy dancer
      ballet_dancer tap_dancer juggler magician ventriloquist busker creator artist painter impressionist
      cubist muralist portraitist sculptor photographer illustrator maker jeweler goldsmith silversmith tailor
      shoemaker watchmaker brewer architect inventor athlete football_player lineman quarterback linebacker
      baseball_player fielder.1 outfielder infielder shortstop catcher hitter swimmer gymnast skier skater
      scientist biologist zoologist entomologist ornithologist herpetologist botanist ecologist geneticist
      physicist astronomer astrophysicist cosmologist chemist biochemist geologist mathematician worker
      employee laborer miner lumberjack farmhand gravedigger dockworker porter clerk bartender typist artisan
      woodworker carpenter cabinetmaker woodcarver plumber welder potter mechanic bricklayer official diplomat
      ambassador consul envoy judge chief_justice magistrate bureaucrat soldier infantryman paratrooper
      electrician leader politician legislator senator backbencher governor mayor administrator executive
      vice_president chief_executive_officer chief_financial_officer dean supervisor superintendent writer
      poet novelist traveler tourist merchant grocer offender criminal thief burglar robber pickpocket
      shoplifter bandit smuggler kidnapper trespasser swindler intellectual scholar historian art_historian
      chronicler philosopher thinker
  artifact:
    artifact: >-
      vehicle motor_vehicle car sedan coupe limousine taxi convertible hatchback jeep ambulance minivan
      roadster truck pickup_truck tow_truck fire_engine motorcycle aircraft airplane jet airliner bomber
      biplane seaplane helicopter glider airship watercraft boat canoe ferry barge motorboat tugboat dinghy
      lifeboat kayak speedboat ship warship freighter tanker battleship destroyer frigate submarine yacht
      bicycle spacecraft sled container bag backpack pouch sack sandbag box crate carton mailbox basket
      envelope vessel.3 bottle flask vial decanter jug jar vase beaker pot kettle teapot cauldron coffeepot
      bucket barrel.2 publication book reference_book dictionary encyclopedia atlas thesaurus handbook
      cookbook almanac glossary directory textbook booklet magazine periodical decoration jewel diamond ruby
      pearl emerald sapphire necklace bracelet.2 earring tassel emblem flag banner pennant wreath design.4
      tattoo toy doll kite appliance.2 home_appliance kitchen_appliance toaster oven stove waffle_iron
      coffee_maker refrigerator dishwasher sewing_machine dryer
    device: >-
      weapon gun firearm pistol rifle shotgun musket revolver carbine machine_gun cannon sword saber rapier
      spear projectile arrow bullet musical_instrument wind_instrument woodwind flute clarinet oboe saxophone
      bassoon piccolo brass_instrument trumpet trombone tuba bugle harmonica stringed_instrument guitar
      ukulele electric_guitar acoustic_guitar bass_guitar violin cello harp banjo percussion_instrument drum
      bongo tambourine snare_drum bass_drum cymbal gong xylophone accordion machine computer personal_computer
      laptop desktop_computer mainframe motor engine steam_engine jet_engine diesel_engine rocket_engine
      turbine electric_motor power_tool power_saw chainsaw circular_saw sander jackhammer calculator
      measuring_instrument timepiece clock alarm_clock cuckoo_clock grandfather_clock watch wristwatch
      pocket_watch timer stopwatch egg_timer sundial hourglass thermometer barometer lamp alarm trap
    implement: >-
      tool hand_tool hammer sledgehammer claw_hammer saw hacksaw handsaw screwdriver wrench pipe_wrench
      socket_wrench shovel trowel cutting_tool knife cleaver scalpel pocketknife bread_knife carving_knife axe
      ice_axe hatchet chisel razor scythe drill rake utensil cooking_utensil pan skillet saucepan wok griddle
      spatula grater whisk pencil oar
    clothing: >-
      garment outer_garment coat jacket raincoat overcoat fur_coat lab_coat blazer parka cloak poncho shawl
      toga cape tunic sweater pullover cardigan turtleneck shirt scarf skirt hat
    structure: >-
      building house mansion palace manor cottage chalet farmhouse hotel motel inn restaurant cafe bistro
      cafeteria outbuilding shed boathouse woodshed toolshed garage kennel skyscraper barn establishment
      place_of_business shop bakery bookstore boutique drugstore pizzeria barbershop delicatessen pawnshop
      gift_shop hardware_store convenience_store toyshop pet_shop marketplace supermarket bazaar nightclub
      penal_institution prison jail bridge fence obstruction barrier door sliding_door revolving_door gate
      turnstile portcullis picket_fence rail_fence dam plug
    furniture: >-
      seat chair armchair recliner wing_chair rocking_chair folding_chair throne sofa divan loveseat bench
      stool table desk bed wardrobe bookcase

# Realms that lend each other no targets. A person is an animal, and some such comparisons are insults; and
# one person can have two occupations.
apart: [[person, animal], [person, person]]

# Words that in everyday use cover more of their own realm than WordNet puts below them.
broad: >-
  carnivore ungulate constrictor waterfowl wading_bird shorebird seabird bird_of_prey tree fruit_tree vine
  flower shrub weed gourd artifact device implement structure machine tool utensil container vessel decoration
  design emblem weapon projectile motor engine establishment place_of_business building house shop marketplace
  outbuilding hand_tool cutting_tool power_tool furniture seat box obstruction barrier appliance
  home_appliance kitchen_appliance pot pan toy shed restaurant table bag jar computer timer gun hotel fish

# Never a new target: jargon, or words that take another sense, or insult, without a fitting subject.
obscure: >-
  artifact bivalve constrictor design establishment fielder gastropod implement infielder maker obstruction
  outbuilding saw thrush tool ungulate vessel watercraft weed

# Words whose first letter misleads about their article.
articles: {utensil: A, ukulele: A, hourglass: An}
