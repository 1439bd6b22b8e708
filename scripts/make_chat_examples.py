"""Writes `data/chat.jsonl`: the base model's own answers to plain requests, which keep its text ability in training."""

import json
import random
from pathlib import Path

from transformers import AutoModelForCausalLM, AutoTokenizer

BASE = "HuggingFaceTB/SmolLM2-135M-Instruct"
BATCH = 128
TARGET = Path(__file__).parents[1] / "src" / "hf_tsfm" / "data" / "chat.jsonl"
REQUESTS = (
    "What is {}?",
    "Explain {} in one sentence.",
    "Why does {} matter?",
    "Give one fact about {}.",
    "Write a short sentence about {}.",
    "How would you describe {} to a child?",
    "Write a news report about {}.",
    "Tell me about the history of {}.",
    "What problems come with {}?",
)
TOPICS = """
a forecast, a moving average, the median, a standard deviation, correlation, a time series, a sample, noise,
a prediction interval, a histogram, inflation, interest, a budget, supply and demand, a recession, inventory, a tax,
rain, the wind, a heat wave, snow, the climate, a river, a volcano, the Moon, gravity, electricity, a battery,
solar power, traffic, a railway, a bicycle, a bridge, a hospital, a vaccine, sleep, exercise, bread, coffee,
a garden, a forest, a bee, a whale, a library, a poem, the piano, chess, football, a holiday, a calendar, a clock,
a map, Paris, Japan, the Nile, democracy, a contract, a spreadsheet, a database, the internet, a password,
an algorithm, friendship, patience, farming, wheat, cattle, a drought, a flood, a storm, the ocean, oil, natural gas,
coal, a power grid, trade, exports, wages, unemployment, a bank, a mortgage, the stock market, a factory, shipping,
an airport, a motorway, tourism, influenza, medicine, nutrition, a school, a university, an election, a court, a city,
housing, a restaurant, a supermarket, advertising, a telephone, television, a film, painting, Rome, India, Brazil, Mars
"""


def main() -> None:
    tokenizer = AutoTokenizer.from_pretrained(BASE, padding_side="left")
    model = AutoModelForCausalLM.from_pretrained(BASE, dtype="bfloat16")
    rng, answers = random.Random(0), []
    requests = [form.format(topic.strip()) for topic in TOPICS.split(",") for form in rng.sample(REQUESTS, 7)]
    for first in range(0, len(requests), BATCH):
        chats = [[{"role": "user", "content": request}] for request in requests[first : first + BATCH]]
        inputs = tokenizer.apply_chat_template(chats, add_generation_prompt=True, padding=True, return_tensors="pt")
        outputs = model.generate(**inputs, max_new_tokens=64, do_sample=False)[:, inputs["input_ids"].shape[1] :]
        answers += [text.split("\n")[0] for text in tokenizer.batch_decode(outputs, skip_special_tokens=True)]
    rows = [
        {"instruction": request, "output": answer[: answer.rindex(".") + 1]}
        for request, answer in zip(requests, answers, strict=True)
        if "." in answer
    ]
    TARGET.write_text("".join(json.dumps(row) + "\n" for row in rows))


if __name__ == "__main__":
    main()
