"""Pure array maths: integer codes in, arrays out, no I/O."""
