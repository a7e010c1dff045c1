"""Topics, fields and words as they are on the wire."""

import catalog


def describe(field):
    kind = f"{field.kind.lower()} {field.target}".strip()
    return f"{'required ' * field.required}{'list of ' * field.is_list}{kind}"


def fields(struct):
    return {field.name: describe(field) for field in struct.fields}


def sections():
    topics, types = catalog.topics(), catalog.types()
    return {
        "topics": {topic.name: topic.reply or "" for topic in topics},
        **{f"message {topic.name}": fields(topic.body) for topic in topics},
        **{f"type {each.name}": fields(each) for each in types if each.fields},
        **{f"words {each.name}": {word: i for i, word in enumerate(each.values)} for each in types if each.values},
    }
