from zb_perception.cli import main

main()
