class Filter:
    def __init__(self, context):
        pass

    def classify(self, mail):
        return "ham", 0.0
