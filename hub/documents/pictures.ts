// What is said of pages that only a model that sees could read.
export const SCAN = 'is a scan: its pages are pictures, with no text to read. Run text recognition (OCR) on it.';
export const PICTURE_PAGE = '[This page is blank, or a picture whose words cannot be read.]';
