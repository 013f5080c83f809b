"""Do the topics find subtypes that are already known?"""
