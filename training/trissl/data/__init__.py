"""From folders of pictures to batches of training crops."""
