"""Tiny random Llamas, with a vocabulary in Llama-2's style or a byte-level one."""

import string

import torch
from tokenizers import Tokenizer, decoders, models, pre_tokenizers, processors, trainers
from transformers import LlamaConfig, LlamaForCausalLM, TokenizersBackend

from hf_tsfm.models.configuration_chattime import PROMPTS

STYLES = ("llama2", "bytes")
SPECIAL = {"unk_token": "<unk>", "bos_token": "<s>", "eos_token": "</s>"}


def tiny_tokenizer(style):
    texts = [*PROMPTS.values(), "Is there a trend? upward downward none. Hello world", string.printable] * 3
    if style == "llama2":
        backend = Tokenizer(models.BPE(unk_token="<unk>", byte_fallback=True))
        backend.pre_tokenizer = pre_tokenizers.Metaspace(prepend_scheme="first")
        backend.decoder = decoders.Metaspace(prepend_scheme="first")
        backend.post_processor = processors.TemplateProcessing(single="<s> $A", special_tokens=[("<s>", 1)])
        alphabet = list(string.printable)
    else:
        backend = Tokenizer(models.BPE())
        backend.pre_tokenizer, backend.decoder = pre_tokenizers.ByteLevel(add_prefix_space=False), decoders.ByteLevel()
        alphabet = pre_tokenizers.ByteLevel.alphabet()
    trainer = trainers.BpeTrainer(
        vocab_size=len(alphabet) + 150, special_tokens=list(SPECIAL.values()), initial_alphabet=alphabet
    )
    backend.train_from_iterator([line for text in texts for line in text.split("\n")], trainer)
    return TokenizersBackend(tokenizer_object=backend, **SPECIAL)


def save_llama(folder, tokenizer, tied):
    torch.manual_seed(0)
    config = LlamaConfig(
        vocab_size=len(tokenizer),
        hidden_size=64,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        max_position_embeddings=2048,
        initializer_range=0.1,
        tie_word_embeddings=tied,
    )
    LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder
