"""The examples and the script that the reader's classifier is fitted with."""
