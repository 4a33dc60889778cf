"""The neural networks: the two encoders, DCCA pretraining and fine-tuning."""
