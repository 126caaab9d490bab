"""What training an emulator adds to the one training loop."""
