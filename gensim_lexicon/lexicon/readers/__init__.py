"""One module per lexicon format. Each reader adds its pairs and concepts to a builder."""
