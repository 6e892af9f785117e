"""Ads and photos from the web, on Scrapy. Nothing here is imported unless it is asked for."""
