from multimodal_avm.cli import main

main()
