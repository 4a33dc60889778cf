def spell(tokens, row):
    """The words of one document."""
    return [tokens.words[word] for word in tokens.ids[tokens.starts[row] : tokens.stops[row]]]
