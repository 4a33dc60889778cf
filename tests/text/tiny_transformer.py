"""A RoBERTa with random weights, small enough to fine-tune in a second."""

import torch
from tokenizers import Tokenizer, models, pre_tokenizers, processors, trainers
from transformers import PreTrainedTokenizerFast, RobertaConfig, RobertaModel

from cohortml.text.settings import TransformerSettings


def tiny_transformer(folder, texts, window=16, **settings):
    """Save a model that knows the words of `texts`, and return settings that fine-tune it."""
    tokenizer = Tokenizer(models.WordLevel(unk_token="<unk>"))
    tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
    marks = ["<s>", "<pad>", "</s>", "<unk>"]
    tokenizer.train_from_iterator(texts, trainers.WordLevelTrainer(special_tokens=marks))
    tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0))
    wrapped = PreTrainedTokenizerFast(tokenizer_object=tokenizer, model_max_length=window)
    wrapped.save_pretrained(folder)
    config = RobertaConfig(
        vocab_size=tokenizer.get_vocab_size(),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=1,
        max_position_embeddings=window + 2,
    )
    torch.manual_seed(0)
    RobertaModel(config).save_pretrained(folder)
    defaults = {"name": str(folder), "window": window, "learning_rate": 0.01, "epochs": 8}
    return TransformerSettings(**defaults | settings)
