"""SharePoint Online and OneDrive, and the Entra directory that knows their users."""

from adapters.sharepoint.settings import EntraSettings
from mirror.directory import Directory, DirectoryType


def _open_directory(settings: EntraSettings) -> Directory:
    from adapters.sharepoint.entra import EntraDirectory

    return EntraDirectory(settings)


DIRECTORY_TYPE = DirectoryType(EntraSettings, _open_directory)
