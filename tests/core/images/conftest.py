import io

import pytest


@pytest.fixture
def encode():
    def encode(image, file_format="PNG", **options):
        file = io.BytesIO()
        image.save(file, file_format, **options)
        return file.getvalue()

    return encode
