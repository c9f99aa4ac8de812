from gensim_lexicon.cli import main

main()
