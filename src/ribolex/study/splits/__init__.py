"""Groups and folds that keep related sequences on one side of every split."""
