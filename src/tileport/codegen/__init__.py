"""What every rewrite needs: values as code in the author's names, edits, and dead code."""
