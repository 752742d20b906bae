"""Questions about an image: a photograph goes to BLIP, and a picture of a page to OCR and the reader."""
