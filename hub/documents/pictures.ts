// Pictures, which only a model that sees can read.

/** The types that every such model takes. */
export const MODEL_IMAGE = /^image\/(jpeg|png|gif|webp)$/;
export const SCAN = 'is a scan: its pages are pictures, with no text to read. Run text recognition (OCR) on it.';
export const PICTURE_PAGE = '[This page is blank, or a picture whose words cannot be read.]';
