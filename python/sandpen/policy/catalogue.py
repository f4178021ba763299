"""What each known tool does, by the name of its class or of the function that makes it."""

from __future__ import annotations

from sandpen.policy.model import Kind

# Scraping, search, crawling, retrieval, browsers, files, databases, and other people's agents.
_READERS = """
    AIMindTool AddImageTool ArxivPaperTool AzureDocumentDBVectorSearchTool
    BedrockInvokeAgentTool BedrockKBRetrieverTool BraveImageSearchTool BraveLLMContextTool
    BraveLocalPOIsDescriptionTool BraveLocalPOIsTool BraveNewsSearchTool BraveSearchTool
    BraveSearchToolBase BraveVideoSearchTool BraveWebSearchTool BrightDataDatasetTool
    BrightDataSearchTool BrightDataWebUnlockerTool BrowserBaseTool BrowserToolkit
    BrowserbaseLoadTool CSVSearchTool ClickTool CodeDocsSearchTool ContextualAICreateAgentTool
    ContextualAIParseTool ContextualAIQueryTool ContextualAIRerankTool
    CouchbaseFTSVectorSearchTool CurrentWebPageTool DB2VectorSearchTool DOCXSearchTool
    DatabricksQueryTool DirectoryReadTool DirectorySearchTool EXASearchTool ExaSearchTool
    ExtractHyperlinksTool ExtractTextTool FileReadTool FirecrawlCrawlWebsiteTool
    FirecrawlScrapeWebsiteTool FirecrawlSearchTool GenerateCrewaiAutomationTool GetElementsTool
    GithubSearchTool HyperbrowserLoadTool InspectSpreadsheetTool InvokeCrewAIAutomationTool
    JSONSearchTool JinaScrapeWebsiteTool LinkupSearchTool MDXSearchTool MongoDBVectorSearchTool
    MultiOnTool MySQLSearchTool NL2SQLTool NavigateBackTool NavigateTool OCRTool
    OracleVectorSearchTool OxylabsAmazonProductScraperTool OxylabsAmazonSearchScraperTool
    OxylabsBaseTool OxylabsGoogleSearchScraperTool OxylabsUniversalScraperTool PDFSearchTool
    PGSearchTool ParallelSearchTool PatronusEvalTool PatronusLocalEvaluatorTool
    PatronusPredefinedCriteriaEvalTool QdrantVectorSearchTool QuerySpreadsheetTool RagTool
    ReadFileTool S3ReaderTool ScrapeElementFromWebsiteTool ScrapeWebsiteTool
    ScrapegraphScrapeTool ScrapflyScrapeWebsiteTool SeleniumScrapingTool SerpApiBaseTool
    SerpApiGoogleSearchTool SerpApiGoogleShoppingTool SerperDevTool SerperScrapeWebsiteTool
    SerplyJobSearchTool SerplyNewsSearchTool SerplyScholarSearchTool SerplyWebSearchTool
    SerplyWebpageToMarkdownTool SingleStoreSearchTool SnowflakeSearchTool SpiderTool
    StagehandTool TXTSearchTool TavilyExtractorTool TavilyGetResearchTool TavilyResearchTool
    TavilySearchTool URLReadTool VisionTool WeaviateVectorSearchTool WebsiteSearchTool
    XMLSearchTool YoutubeChannelSearchTool YoutubeVideoSearchTool create_browser_toolkit
"""

# These stand for any tool of another service. Declare one that executes in the policy.
_ADAPTERS = """
    ApifyActorsTool ComposioTool CrewAIMCPTool CrewAIPlatformActionTool CrewaiEnterpriseTools
    CrewaiPlatformTools EnterpriseActionTool LlamaIndexTool MCPNativeTool MCPServerAdapter
    MCPToolWrapper MergeAgentHandlerTool ZapierActionTool ZapierActionTools
"""

# Other sandboxes. Their file tools only see what the code there can see.
_EXECUTORS = """
    CodeInterpreterTool CodeInterpreterToolkit DaytonaBaseTool DaytonaExecTool DaytonaFileTool
    DaytonaPythonTool DeleteFilesTool E2BBaseTool E2BExecTool E2BFileTool E2BPythonTool
    ExecuteCodeTool ExecuteCommandTool GetTaskTool ListFilesTool ReadFilesTool StartCommandTool
    StopTaskTool WriteFilesTool create_code_interpreter_toolkit
"""

# They answer with a status or an address.
_NEUTRAL = """
    DallETool FileCompressorTool FileWriterTool S3WriterTool SaveArtifactTool WaitTool
"""

_SANDPEN_EXECUTORS = """
    SandboxExecTool SandboxListFilesTool SandboxReadFileTool SandboxRunPythonTool SandboxTool
    SandboxWriteFileTool crew_tools sandbox_tools
"""

_KINDS = {
    name: kind
    for names, kind in (
        (_READERS, Kind.READS),
        (_ADAPTERS, Kind.READS),
        (_EXECUTORS, Kind.EXECUTES),
        (_NEUTRAL, Kind.NEUTRAL),
        (_SANDPEN_EXECUTORS, Kind.EXECUTES),
        # The model sees no page, but an agent that also executed could send data out in a URL.
        ("FetchTool fetch_tool", Kind.READS),
        ("TypedTool typed_tool", Kind.NEUTRAL),
    )
    for name in names.split()
}


def classify(name: str) -> Kind | None:
    """The kind of a class or factory of CrewAI, `crewai_tools` or Sandpen. None for any other."""
    return _KINDS.get(name)
