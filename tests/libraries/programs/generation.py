"""`generate`, with no optimizer and no loader. A step is a token."""

import ledger
import torch
import transformers


class BanOddTokens(transformers.LogitsProcessor):
    def __call__(self, _, scores):
        if ledger.FIXED:
            scores[:, 1::2] = -torch.inf
        else:
            for token in range(1, scores.shape[1], 2):
                scores[:, token] = -torch.inf
        ledger.end_step()
        return scores


def main():
    torch.manual_seed(0)
    torch.set_num_threads(1)
    config = transformers.GPT2Config(
        vocab_size=8000, n_embd=256, n_layer=4, n_head=4, bos_token_id=1, eos_token_id=1
    )
    model = transformers.GPT2LMHeadModel(config).eval()
    tokens = model.generate(
        torch.arange(2, 10)[None], max_new_tokens=150, logits_processor=[BanOddTokens()]
    )
    ledger.close(tokens.sum())


if __name__ == "__main__":
    main()
