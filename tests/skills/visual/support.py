import io

from PIL import Image, ImageDraw


def encode_image(image, image_format="PNG", **options):
    image.save(buffer := io.BytesIO(), image_format, **options)
    return buffer.getvalue()


def draw_red_circle(size=(240, 160)):
    """Draw a circle in the left part of a white image, so that any rotation or reflection changes it."""
    image = Image.new("RGB", size, "white")
    ImageDraw.Draw(image).circle((size[0] / 3, size[1] * 0.4), size[1] / 3, fill=(220, 0, 0))
    return image


def create_exif(orientation):
    (exif := Image.Exif())[0x0112] = orientation
    return exif
