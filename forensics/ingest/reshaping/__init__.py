"""From a table as its container has it to tables that can be mapped: a product's, or with its JSON opened."""
