// The image of an image question: choosing, dropping or pasting it, and drawing it with an answer's box.
// It is drawn on a canvas, which applies its EXIF rotation and needs no URL that the content security policy forbids.

import { getElement, h } from "./dom.js";

const MAX_CANVAS_PIXELS = 1600; // The longer side.
const PROMPT = "Choose, drop or paste a photograph or a picture of a page: JPEG, PNG or WebP";

const [field, input, caption] = ["image-field", "image", "image-name"].map(getElement);

/** The selected `file`, and `bitmap`: a promise of its pixels, or of null if the browser cannot decode it. */
export let selectedImage = null;

/** Accept an image while its field is visible, and then call `onChange`. */
export function enableImageInput(onChange) {
  async function selectFile(file) {
    const image = (selectedImage = { file, bitmap: createImageBitmap(file).catch(() => null) });
    caption.textContent = file.name;
    input.setCustomValidity("");
    field.querySelector(".image")?.remove();
    onChange();
    const preview = await renderImage(image);
    if (preview && image === selectedImage) field.prepend(preview);
  }
  function acceptTransfer(event, [file]) {
    if (field.hidden || !file) return;
    event.preventDefault();
    selectFile(file);
  }
  caption.textContent = PROMPT;
  input.setCustomValidity("Choose an image.");
  input.onchange = (event) => {
    event.stopPropagation();
    if (input.files.length > 0) selectFile(input.files[0]);
    input.value = "";
  };
  addEventListener("dragover", (event) => !field.hidden && event.dataTransfer.types.includes("Files") && event.preventDefault());
  addEventListener("drop", (event) => acceptTransfer(event, event.dataTransfer.files));
  addEventListener("paste", (event) => acceptTransfer(event, event.clipboardData.files));
}

/** Render `image` with `box` outlined, in pixels of the image. Return null if the browser cannot decode it. */
export async function renderImage(image, box) {
  const bitmap = await image.bitmap;
  if (!bitmap) return null;
  const { width, height } = bitmap;
  const scale = Math.min(1, MAX_CANVAS_PIXELS / Math.max(width, height));
  const size = { width: Math.ceil(width * scale), height: Math.ceil(height * scale) };
  const canvas = h("canvas", { ...size, role: "img", "aria-label": image.file.name });
  canvas.getContext("2d").drawImage(bitmap, 0, 0, size.width, size.height);
  const outline =
    box &&
    h("span.box", {
      "--left": box.left / width,
      "--top": box.top / height,
      "--right": box.right / width,
      "--bottom": box.bottom / height,
    });
  return h("div.image", { "--aspect-ratio": width / height, "--width": `${width}px` }, canvas, outline);
}
