"""What a pass is built from: its context, builder, rewriter and steps."""
