from probtext.cli import main

main(prog_name="probtext")
