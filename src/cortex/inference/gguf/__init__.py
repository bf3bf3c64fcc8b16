"""Models in llama.cpp's GGUF format: a file, one in a Hugging Face repository, or one in Ollama's store."""
